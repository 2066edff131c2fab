"""A follow-up as sentences, tables, pictures, a page and a folder."""
