"""A page of text, tables and figures, and the base class that gives every result one."""
