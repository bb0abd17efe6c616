"""Chat models that judge answers: cascades and ensembles."""
