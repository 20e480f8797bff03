{# The likelihood of one response's rows first to last, and what it needs. #}
{% set y_type = "matrix" if has_parts else "array[] int" if discrete else "vector" %}
{% set lp = "lpmf" if y_type == "array[] int" else "lpdf" %}
{% set lup = "lupmf" if y_type == "array[] int" else "lupdf" %}

{# The family's further arguments: as declared, and as passed for some rows. #}
{% macro declared() -%}
  {% for name in modelled[1:] %}, vector {{ name }}{% endfor -%}
  {% for name, type in constants.items() %}, {{ type }} {{ name }}{% endfor -%}
  {% for name, type in known.items() %}, data {{ type }} {{ name }}{% endfor -%}
{% endmacro %}
{% macro passed(part, rows, s) -%}
  {% for name in modelled[1:] %}, {{ name }}{{ s }}{{ part }}{% endfor -%}
  {% for name in constants %}, {{ name }}{{ s }}{% endfor -%}
  {% for name in known %}, {{ name }}{{ s }}{{ rows }}{% endfor -%}
{% endmacro %}

{% macro rest(name) -%}
  beyond_coefficients(shifts, level_{{ name }}, slope_{{ name }}, has_slope_{{ name }}, offsets_{{ name }}, first, last)
{%- endmacro %}

{% macro linear(predictor, rows) -%}
  {% set name = predictor.target ~ s -%}
  x_{{ name }}{{ rows }} * b_{{ name }}{% if not predictor.is_plain %} + {{ rest(name) }}{% endif %}
{%- endmacro %}

{% macro declare_further(rows) %}
  int n = last - first + 1;
  {% for predictor in predictors if predictor not in means %}
  vector[n] {{ predictor.target }}{{ s }} = {{ inverse[predictor.target] | replace("eta", linear(predictor, rows)) }};
  {% endfor %}
{% endmacro %}

{% macro declare_eta(rows) %}
  {% if nonlinear %}
  {% for predictor in means if not predictor.is_constant %}
  vector[n] {{ predictor.target }} = {{ linear(predictor, rows) }};
  {% endfor %}
  vector[n] eta;
  for (i in 1:n) eta[i] = {{ nonlinear }};
  {% elif levels %}
  matrix[n, {{ levels }}] eta;
  {% for predictor in means %}
  eta[:, {{ loop.index }}] = {{ linear(predictor, rows) }};
  {% endfor %}
  {% else %}
  vector[n] eta = {{ linear(means[0], rows) }};
  {% endif %}
{% endmacro %}

{% macro add_rows(rows, has_glm) %}
{{ declare_further(rows) }}
  {% if has_glm and levels %}
  matrix[rows(b_mu1{{ s }}), {{ levels }}] b;
  {% for predictor in means %}
  b[:, {{ loop.index }}] = b_{{ predictor.target }}{{ s }};
  {% endfor %}
  total += family{{ s }}_glm_{{ lup }}(y{{ s }}{{ rows }} | x_mu1{{ s }}{{ rows }}, b{{ passed("", rows, s) }});
  {% elif has_glm %}
  total += family{{ s }}_glm_{{ lup }}(y{{ s }}{{ rows }} | x_mu{{ s }}{{ rows }}, {{ rest("mu" ~ s) }}, b_mu{{ s }}{{ passed("", rows, s) }});
  {% elif not wrapped %}
{{ declare_eta(rows) }}
  total += family{{ s }}_{{ lup }}(y{{ s }}{{ rows }} | eta{{ passed("", rows, s) }});
  {% else %}
{{ declare_eta(rows) }}
  // Rows that share a weight and one-sided limits are taken at once, and others one by one.
  int width = together{{ s }}[run] ? n : 1;
  for (piece in 1:(n %/% width)) {
    int v = piece * width;
    int u = v - width + 1;
    int i = first + u - 1;
    int j = first + v - 1;
    {% set arguments = "eta[u:v]" ~ passed("[u:v]", "[i:j]", s) %}
    {% if limited %}
    if (cut_sides{{ s }}[run])
      total -= weight{{ s }}[i] * log_between{{ s }}(cut_sides{{ s }}[run], cut_low{{ s }}[i:j], cut_high{{ s }}[i:j], {{ arguments }});
    if (censor_sides{{ s }}[run])
      total += weight{{ s }}[i] * log_between{{ s }}(censor_sides{{ s }}[run], censor_low{{ s }}[i:j], censor_high{{ s }}[i:j], {{ arguments }});
    else
    {% endif %}
      total += weight{{ s }}[i] * family{{ s }}_{{ lup }}(y{{ s }}[i:j] | {{ arguments }});
  }
  {% endif %}
{% endmacro %}

{# In place of the family's density, where residuals depend on other rows' or responses'. #}
{% macro add_residuals() %}
{{ declare_further("") }}
{{ declare_eta("") }}
  {% if tie %}
  {% import "terms/" ~ tie.file ~ ".stan" as term %}
  vector[n] mu = {{ mu }};
{{ term.likelihood(tie.tag, family, "y" ~ s, "mu", "sigma" ~ s, "nu" ~ s) }}
  {% else %}
  {% set is_constant = "sigma" in constants and "se" not in known %}
  {{ "real" if is_constant else "vector[n]" }} spread = {{ spread }};
  residuals[(residuals_done + 1):(residuals_done + n)] = (y{{ s }} - {{ mu }}) {{ "/" if is_constant else "./" }} spread;
  residuals_done += n;
  total -= {{ "n * log(spread)" if is_constant else "sum(log(spread))" }};
  {% endif %}
{% endmacro %}

{# Everything that the function of runs reads, as types and names. #}
{% set run_arguments = [("data " ~ y_type, "y" ~ s), ("vector", "shifts"), ("data array[] int", "run_start" ~ s)] %}
{% for predictor in predictors %}
  {% set name = predictor.target ~ s %}
  {% do run_arguments.extend([
    ("vector", "b_" ~ name), ("data matrix", "x_" ~ name), ("data array[,] int", "level_" ~ name),
    ("data array[] vector", "slope_" ~ name), ("data array[] int", "has_slope_" ~ name),
    ("data vector", "offsets_" ~ name)]) %}
{% endfor %}
{% for name in given %}{% do run_arguments.append(("data vector", name ~ s)) %}{% endfor %}
{% for name, type in constants.items() %}{% do run_arguments.append((type, name ~ s)) %}{% endfor %}
{% for name, type in known.items() %}{% do run_arguments.append(("data " ~ type, name ~ s)) %}{% endfor %}
{% if wrapped %}
  {% do run_arguments.extend([("data vector", "weight" ~ s), ("data array[] int", "together" ~ s)]) %}
{% endif %}
{% for limit in ["cut", "censor"] if limited %}
  {% do run_arguments.extend([("data array[] int", limit ~ "_sides" ~ s),
    ("data " ~ y_type, limit ~ "_low" ~ s), ("data " ~ y_type, limit ~ "_high" ~ s)]) %}
{% endfor %}
