{# The places of an ordered predictor's inner levels. Under a Dirichlet prior, the share of what is
   left that each step takes is beta-distributed, independently of the others. #}
{% macro data(n) %}
int simplex_count_{{ n }}, place_count_{{ n }}, places_before_{{ n }};
array[simplex_count_{{ n }}] int step_count_{{ n }};
vector[place_count_{{ n }}] step_weight_{{ n }}, later_weight_{{ n }};
{% endmacro %}

{% macro transformed(n) %}
{
  int place = 0;
  for (steps in step_count_{{ n }}) {
    real log_left = 0;
    for (k in 2:steps) {
      place += 1;
      real a = step_weight_{{ n }}[place];
      real b = later_weight_{{ n }}[place];
      real log_odds = log(a / b) + sqrt(1 / a + 1 / b) * raw_latent[places_before_{{ n }} + place];
      real log_rest = -log1p_exp(log_odds);
      log_volume += a * log_odds + (a + b) * log_rest;
      log_left += log_rest;
      latent[places_before_{{ n }} + place] = -steps * expm1(log_left);
    }
  }
}
{% endmacro %}
