"""The model test: our calls and pylance's, at random, against rows kept in plain Python."""
