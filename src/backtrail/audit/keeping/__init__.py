"""What an audit leaves in its folder: records, reproductions, history and the ledger."""
