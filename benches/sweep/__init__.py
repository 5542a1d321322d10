"""Times every exported estimator and function over sizes, data and interfaces."""
