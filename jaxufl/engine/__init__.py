"""The graph of steps: it shares equal work, vmaps siblings, and hands each candidate to a task."""
