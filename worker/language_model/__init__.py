"""Topic labels from a language model. Its replies are untrusted text, and no error quotes them or a prompt."""
