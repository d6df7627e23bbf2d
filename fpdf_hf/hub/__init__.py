"""Model repositories, their cards, and publishing."""
