"""Pure models. Each is a frozen pytree of settings with the verbs of `base.Model`."""
