"""The handover node and the replayed hand."""
