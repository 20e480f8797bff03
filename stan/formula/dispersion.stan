{# The negative binomial's shape. Beyond this the distribution is Poisson, and Stan's density
   cancels to noise in which a chain can stick. #}
{% set shape = "fmin(" ~ ("shape .* rate" if "rate" in known else "shape") ~ ", 1e7 + 1e4 * max(y))" %}
{# Stan's own upper tail is one less the lower, which rounds to zero below 1e-16. #}
{% set counts_above = "beta_lcdf(" ~ mu ~ " ./ (" ~ mu ~ " + " ~ shape ~ ") | to_vector(y) + 1, " ~ shape ~ ")" %}
