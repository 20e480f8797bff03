{# One macro of each piece that has it. #}
{% macro of_terms(pieces, section, before="", after="") %}
  {% for piece in pieces %}
    {% import "terms/" ~ piece.file ~ ".stan" as term %}
    {% if term[section] is defined %}{{ before }}{{ term[section](piece.tag) }}{{ after }}{% endif %}
  {% endfor %}
{% endmacro %}
