"""What a run will do, and all that can be refused before a model is asked."""
