"""The web page, and its server: a plain subscriber in a process of its own. docs/web.md gives the design."""
