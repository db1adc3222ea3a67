"""From a result to what people read: the terminal, Markdown, HTML and the files."""
