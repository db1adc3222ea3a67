"""Turns a result into what people read: terminal output, Markdown, CSV, HTML and files."""
