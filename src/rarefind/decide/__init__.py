"""From a network's output to true probabilities, and from those to a decision."""
