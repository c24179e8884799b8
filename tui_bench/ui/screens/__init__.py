"""The four screens, and the dialogs that they open."""
