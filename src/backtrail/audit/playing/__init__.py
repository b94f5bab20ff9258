"""Playing a scenario in memory, for an audit and for the gate alike."""
