"""A scan's findings as records that outlast the logs. Only a scan with a folder imports this."""
