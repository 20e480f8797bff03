{# A parameter of the family that has no formula. #}
{% macro data(name) %}
int scalar_of_{{ name }};
{% endmacro %}

{% macro model(name) %}
real {{ name }} = scalars[scalar_of_{{ name }}];
{% endmacro %}
