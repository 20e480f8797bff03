{# BYM2: each area's effect is a spatial part, an intrinsic autoregression, plus one of its own.

   Both are drawn as if the likelihood were normal, with area_info and area_score. The spatial part
   comes first, with the other integrated out. Its smoothest patterns, the modes, each have their own
   centre and width; all rougher ones share a width. Its sum within a connected part of the map is
   taken out, and is an idle standard normal. All of this is exact, whatever numbers tune it. #}
{% macro data(n) %}
{% set areas = "area_count_" ~ n %}
int {{ areas }}, first_area_{{ n }}, scalar_of_areas_{{ n }};
int edge_count_{{ n }}, part_count_{{ n }}, mode_count_{{ n }}, fixed_count_{{ n }}, first_fixed_{{ n }};
array[2, edge_count_{{ n }}] int edges_{{ n }};
vector[edge_count_{{ n }}] edge_weight_{{ n }};
array[{{ areas }}] int part_{{ n }}, part_areas_{{ n }};
array[part_count_{{ n }}] int part_size_{{ n }};
vector[{{ areas }}] is_joined_{{ n }}, area_info_{{ n }};
matrix[{{ areas }}, mode_count_{{ n }}] modes_{{ n }};
vector[mode_count_{{ n }} + 1] mode_precision_{{ n }}, mode_info_{{ n }};  // the last is for rough patterns
// Each of these is to be multiplied by 1 and the coefficients.
matrix[{{ areas }}, fixed_count_{{ n }} + 1] area_score_{{ n }}, rough_signal_{{ n }};
matrix[mode_count_{{ n }}, fixed_count_{{ n }} + 1] mode_signal_{{ n }};
{% endmacro %}

{% macro transformed(n) %}
{
  int count = area_count_{{ n }};
  int M = mode_count_{{ n }};
  int first = first_area_{{ n }};
  int rank = count - part_count_{{ n }};
  real whole = square(scalars[scalar_of_areas_{{ n }}]);
  real joined = whole * scalars[scalar_of_areas_{{ n }} + 1];
  vector[fixed_count_{{ n }} + 1] b = append_row(1, segment(coefficients, first_fixed_{{ n }}, fixed_count_{{ n }}));

  vector[M + 1] reached = mode_info_{{ n }} ./ (1 / info_ratio + (whole - joined) * mode_info_{{ n }});
  vector[M + 1] width = inv_sqrt(mode_precision_{{ n }} / joined + reached);
  vector[M + 1] trust = reached .* square(width);
  vector[count] raw = segment(raw_latent, first + count, count);
  vector[part_count_{{ n }}] idle;
  int done = 0;
  for (p in 1:part_count_{{ n }}) {
    int members = part_size_{{ n }}[p];
    idle[p] = mean(raw[segment(part_areas_{{ n }}, done + 1, members)]);
    log_volume -= 0.5 * members * square(idle[p]);
    done += members;
  }
  vector[M] along = (width[1:M] - width[M + 1]) .* (raw' * modes_{{ n }})' + trust[1:M] .* (mode_signal_{{ n }} * b);
  vector[count] spatial = width[M + 1] * (raw - idle[part_{{ n }}]) + rough_signal_{{ n }} * (trust[M + 1] * b) + modes_{{ n }} * along;
  log_volume += sum(log(width[1:M])) + (rank - M) * log(width[M + 1]) - 0.5 * rank * log(joined)
      - 0.5 * dot_self(edge_weight_{{ n }} .* (spatial[edges_{{ n }}[1]] - spatial[edges_{{ n }}[2]])) / joined;

  vector[count] own_sd = sqrt(whole - joined * is_joined_{{ n }});
  vector[count] own_info = info_ratio * area_info_{{ n }};
  vector[count] narrowing = inv_sqrt(1 + own_info .* square(own_sd));
  vector[count] standard = narrowing .* (segment(raw_latent, first, count)
      + own_sd .* narrowing .* (area_score_{{ n }} * (info_ratio * b) - own_info .* spatial));
  log_volume += sum(log(narrowing)) - 0.5 * dot_self(standard);
  latent[first:(first + 2 * count - 1)] = append_row(spatial + own_sd .* standard, spatial);
}
{% endmacro %}

{% macro shifts(n) -%}
segment(latent, first_area_{{ n }}, area_count_{{ n }})
{%- endmacro %}
