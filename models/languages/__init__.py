"""Language-specific processing: detection, word segmentation, stemming and stop words."""
