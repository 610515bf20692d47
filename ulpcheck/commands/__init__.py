"""What each command does, as a function of a Request. The CLI and the API both call these."""
