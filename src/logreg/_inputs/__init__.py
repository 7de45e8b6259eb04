"""From what users hold to checked values, and a schema that reads new data the same way."""
