{# The two cuts of an ordered beta. Its density keeps them in order. #}
{% macro data(name) %}
int first_scalar_{{ name }};
{% endmacro %}

{% macro model(name) %}
vector[2] {{ name }} = segment(scalars, first_scalar_{{ name }}, 2);
{% endmacro %}
