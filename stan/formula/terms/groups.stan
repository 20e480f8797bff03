{# The effects of all group terms. Every program has this piece, once.
   A block is one column of a group term, with an effect for each level. #}
{% macro data(related) %}
int B;  // blocks
int R;  // effects
int C;  // partial correlations
int D;  // the most stretched directions in a block
vector[C] cor_shape, cor_spread;
array[B] int block_start, block_size;
array[B] int block_sd;  // which scalar is its sd
array[B] int block_earlier;  // how many earlier blocks are correlated with it
array[C] int cor_block, cor_index;  // those blocks, and their partial correlations
vector[R] info, score;
array[R] int parent;
vector[R] info_with_parent, parent_centre;
array[B] int block_directions;
array[D] vector[R] directions;
array[B, D] real direction_info, share_mimicked;
{% for number in range(1, related + 1) %}
int related_size_{{ number }}, related_count_{{ number }};
array[related_count_{{ number }}] int related_blocks_{{ number }};
matrix[related_size_{{ number }}, related_size_{{ number }}] basis_{{ number }};
{% endfor %}
{% endmacro %}

{% macro transformed(related) %}
vector[C] partial_cor;
for (c in 1:C) {
  partial_cor[c] = tanh(cor_spread[c] * raw_cor[c]);
  // Under LKJ, partial correlations are independent and beta-distributed.
  log_volume += cor_shape[c] * log1m(square(partial_cor[c]));
}

vector[R + 1] effects;  // the last is zero: the effect of no group
effects[R + 1] = 0;
{
  // Loops over single numbers run as fast here as vectors would, and compile far sooner.
  array[R] real standard;
  int first_cor = 0;
  for (b in 1:B) {
    int J = block_size[b];
    int first = block_start[b];
    int last = first + J - 1;
    int earlier = block_earlier[b];
    real prior_sd = scalars[block_sd[b]];
    array[earlier] real loading;
    for (k in 1:earlier) {
      loading[k] = prior_sd * partial_cor[cor_index[first_cor + k]];
      prior_sd *= sqrt(1 - square(partial_cor[cor_index[first_cor + k]]));
    }
    first_cor += earlier;
    real prior_precision = inv_square(prior_sd);
    log_volume -= J * log(prior_sd);

    // Each level is centred where its data are rich, and non-centred where they are poor.
    // A nested effect or a slope also makes up for what its parent moves.
    array[J] real width, for_parent, prior_mean;
    for (j in first:last) {
      int i = j - first + 1;
      width[i] = inv_sqrt(prior_precision + info_ratio * info[j]);
      prior_mean[i] = 0;
      for (k in 1:earlier) prior_mean[i] += loading[k] * standard[block_start[cor_block[first_cor - earlier + k]] + i - 1];
      if (parent[j])
        for_parent[i] = info_ratio * info_with_parent[j] * (parent_centre[j] - effects[parent[j]]) * width[i];
    }

    // Along directions that the coefficients can mimic, only the prior holds the effects.
    array[block_directions[b]] real step_along;
    for (d in 1:block_directions[b]) {
      real full_info = info_ratio * direction_info[b, d];
      real stretch = sqrt((full_info + prior_precision) / ((1 - share_mimicked[b, d]) * full_info + prior_precision));
      step_along[d] = 0;
      for (j in first:last) step_along[d] += directions[d, j] * raw_effects[j];
      step_along[d] *= stretch - 1;
      if (parent[first])
        for (j in first:last) step_along[d] -= share_mimicked[b, d] * directions[d, j] * for_parent[j - first + 1];
      if (earlier) {
        real prior_gain = (square(stretch) - 1) * prior_precision / (full_info + prior_precision);
        for (i in 1:J) step_along[d] += prior_gain * directions[d, first + i - 1] * prior_mean[i] / width[i];
      }
      log_volume += log(stretch);
    }

    for (j in first:last) {
      int i = j - first + 1;
      real z = parent[j] ? raw_effects[j] + for_parent[i] : raw_effects[j];
      real total_score = info_ratio * score[j];
      for (d in 1:block_directions[b]) z += directions[d, j] * step_along[d];
      if (earlier) total_score += prior_mean[i] * prior_precision;
      effects[j] = (total_score * width[i] + z) * width[i];
      standard[j] = (effects[j] - prior_mean[i]) / prior_sd;
      log_volume += log(width[i]) - 0.5 * square(standard[j]);
    }
  }
}
{% for number in range(1, related + 1) %}
for (b in related_blocks_{{ number }}) {
  int first = block_start[b];
  int last = first + block_size[b] - 1;
  effects[first:last] = basis_{{ number }} * effects[first:last];
}
{% endfor %}
{% endmacro %}
