"""One front end for each kind of source. Each turns a source into something that runs."""
