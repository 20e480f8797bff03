{% extends "family.stan" %}
{% block density %}
  matrix[n, cols(y)] odds = append_col(ones_vector(n), exp(eta));
  vector[n * cols(y)] shapes = to_vector(diag_pre_multiply(phi ./ (odds * ones_vector(cols(y))), odds));
  return {{ "n * lgamma(phi)" if "phi" in constants else "sum(lgamma(phi))" }} - sum(lgamma(shapes))
         + dot_product(shapes, log(to_vector(y))) - sum(log(y));
{% endblock %}
