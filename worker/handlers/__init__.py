"""One `JobSpec` subclass per job kind. The supervisor imports them, so none may import torch at module level."""
