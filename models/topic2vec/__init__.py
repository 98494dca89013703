"""Topic2Vec: topics and words in one vector space."""
