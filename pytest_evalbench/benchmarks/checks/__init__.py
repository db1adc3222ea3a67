"""The checks that need no judge. Each is made from a cell, and finds fault with an answer."""
