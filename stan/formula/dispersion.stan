{# The negative binomial's shape. Beyond this the distribution is Poisson, and Stan's density
   cancels to noise in which a chain can stick. #}
{% set shape = "fmin(" ~ ("shape .* rate" if "rate" in known else "shape") ~ ", 1e7 + 1e4 * max(y))" %}
