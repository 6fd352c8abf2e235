"""What a cell means: kinds, numbers, dates and labels. Kinds are inferred once, then cells are parsed by them."""
