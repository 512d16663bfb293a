"""What the methods share: patches, sparse coding, dictionaries and threads."""
