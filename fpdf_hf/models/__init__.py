"""The models, and all that they need to run. Flat and self-contained: it travels to the Hub."""
