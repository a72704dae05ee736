"""What a competent user would write for the same jobs without jaxufl. Only its data loader is shared."""
