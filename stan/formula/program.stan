{# The frame of every formula model. Each response's sections come from its family: see family.stan.

   A term's file under terms/ has any of these macros, each of which is given the piece's tag:
   functions        definitions; it is given nothing, and stands once
   data             declarations of its inputs
   weights          statements that fill its basis's weights in latent, before any coefficient
   transformed      statements that fill its part of latent from raw_latent, and add to log_volume
   model            statements that add to total, or declare an argument of the family
   shifts           a vector, which its rows' levels index and their slopes multiply
   likelihood       statements in place of the family's density, where it ties rows together
   after_responses  statements that follow all responses' likelihoods #}
{% import "scalars.stan" as scalars %}
{% import "stages.stan" as stages %}
{% import "terms/coefficients.stan" as coefficients %}
{% from "pieces.stan" import of_terms %}
functions {
{% include "priors.stan" %}

{% include "linear_predictor.stan" %}

{% for file in terms | map(attribute="file") | unique %}
  {% import "terms/" ~ file ~ ".stan" as term %}
  {% if term.functions is defined %}{{ term.functions() }}{% endif %}
{% endfor %}
{{ helpers | join("\n") }}
{{ responses.functions }}
}
data {
{{ responses.data }}
{{ scalars.data() }}
{{ stages.data() }}
{{ coefficients.data() }}
{% if latent %}
int L;  // the terms' further parameters
{% endif %}
{{ of_terms(terms, "data") }}
}
transformed data {
{{ stages.transformed_data() }}
{{ responses.transformed_data }}
}
parameters {
vector[K] raw_coefficients;
vector[S] raw_scalars;
vector[C] raw_cor;
vector[sampled_effects] raw_effects;
{% if latent %}
vector[L] raw_latent;
{% endif %}
}
transformed parameters {
// The sampler moves the raw parameters. These exact changes of variable, tuned by a rough pilot
// fit, make them nearly independent standard normals; they alter no prior and no posterior.
// docs/geometry.md derives them.
real log_volume = 0;  // the Jacobians, and the group effects' own density
{{ scalars.transformed() }}
{% if latent %}
vector[L] latent;
{% endif %}
{{ of_terms(terms, "weights") }}
{{ stages.transformed(latent) }}
{{ of_terms(terms, "transformed") }}
}
model {
real total = log_volume;
{{ coefficients.model() }}
{{ scalars.model() }}
{{ of_terms(terms, "model") }}
{% if rescor %}
vector[residual_count] residuals;
int residuals_done = 0;
{% endif %}
{{ responses.model }}
{{ of_terms(terms, "after_responses") }}
target += total;
}
