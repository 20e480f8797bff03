{# Group effects, coefficients and the weights of smooths, each stage given the earlier ones.
   Loops over single numbers run as fast here as vectors would, and compile far sooner. #}
{% import "terms/coefficients.stan" as coefficients %}

{% macro data() %}
int R, sampled_effects;  // group effects; those that are not integrated out stay 0
int W;  // weights of bases
array[W] int weight_places;  // in latent
int stage_count, coefficient_stage, stage_widest;
array[stage_count] int stage_width, stage_size;  // its columns, and its levels
array[stage_count, stage_widest] int stage_sd;  // which scalar is each column's sd, or 0 for an sd of 1
array[stage_count] int stage_cor;  // its first partial correlation, or 0
array[stage_count] int stage_rank;  // of its basis: 0 for none, and its size for a dense one
int basis_size;
vector[basis_size] basis_entries;
// There is an estimate for each stage, column and level, in that order.
int E;
array[E] int estimate_place, estimate_raw;  // among the unknowns, and among their raw values
vector[E] info;
array[E, stage_widest] real estimate_mixing;
// A sparse matrix, from the unknowns and a final 1 to the estimates.
int link_count;
vector[link_count] link_weight;
array[link_count] int link_place;
array[E + 1] int link_start;
int variance_count, noise_count;
matrix[noise_count, variance_count] noise_shares;
array[E] int noise_kind;
{% endmacro %}

{% macro transformed_data() %}
// The estimates before each stage, and where its rows start among its own links.
array[stage_count + 1] int stage_start;
array[E + stage_count] int own_link_start;
stage_start[1] = 0;
for (t in 1:stage_count) {
  stage_start[t + 1] = stage_start[t] + stage_width[t] * stage_size[t];
  for (e in (stage_start[t] + 1):(stage_start[t + 1] + 1))
    own_link_start[e + t - 1] = link_start[e] - link_start[stage_start[t] + 1] + 1;
}
{% endmacro %}

{% macro transformed(latent) %}
vector[R + 1] effects;  // the last is zero: the effect of no group
vector[K] coefficients;
{
  vector[R + K + W + 1] unknowns = rep_vector(0, R + K + W + 1);
  unknowns[R + K + W + 1] = 1;
  vector[sampled_effects + K + W] raw = append_row(raw_effects, {{ "append_row(raw_coefficients, raw_latent[weight_places])" if latent else "raw_coefficients" }});
  {% if latent %}
  // Some terms have made their own weights. The others are replaced below.
  for (w in 1:W) unknowns[R + K + w] = latent[weight_places[w]];
  {% endif %}
  array[stage_count, stage_widest, stage_widest] real root;
  vector[noise_count] sharpness;
{{ covariances() }}
  int basis_done = 0;
  for (t in 1:stage_count) {
    int J = stage_size[t];
    int Q = stage_width[t];
    int first = stage_start[t];
    if (J == 0) continue;
    int first_link = link_start[first + 1];
    int links = link_start[first + Q * J + 1] - first_link;
    vector[Q * J] own = rep_vector(0, Q * J);
    if (links)
      own = csr_matrix_times_vector(Q * J, R + K + W + 1, segment(link_weight, first_link, links),
          segment(link_place, first_link, links), segment(own_link_start, first + t, Q * J + 1), unknowns);
    if (t == coefficient_stage) {
{{ coefficients.stage() }}
    } else {
{{ levels() }}
{{ rotate() }}
    }
    for (i in 1:(Q * J)) unknowns[estimate_place[first + i]] = own[i];
  }
  for (r in 1:R) effects[r] = unknowns[r];
  effects[R + 1] = 0;
  for (k in 1:K) coefficients[k] = unknowns[R + k];
  {% if latent %}
  for (w in 1:W) latent[weight_places[w]] = unknowns[R + K + w];
  {% endif %}
}
{% endmacro %}

{# Each stage's Cholesky factor, and how much sharper the estimates are than in the pilot. #}
{% macro covariances() %}
  {
    vector[variance_count] variances;
    variances[1] = 1;
    variances[2] = 1 / info_ratio;
    int done = 2;
    for (t in 1:stage_count) {
      if (t == coefficient_stage) continue;
      int c = stage_cor[t];
      for (m in 1:stage_width[t]) {
        real rest = stage_sd[t, m] ? scalars[stage_sd[t, m]] : 1;
        for (k in 1:(m - 1)) {
          root[t, m, k] = 0;
          if (c) {
            root[t, m, k] = rest * partial_cor[c];
            rest *= sqrt((1 - partial_cor[c]) * (1 + partial_cor[c]));
            c += 1;
          }
        }
        root[t, m, m] = rest;
        for (k in 1:m) {
          done += 1;
          variances[done] = root[t, m, 1] * root[t, k, 1];
          for (d in 2:k) variances[done] += root[t, m, d] * root[t, k, d];
        }
      }
    }
    if (noise_count) sharpness = noise_shares * variances;
    for (k in 1:noise_count) sharpness[k] = 1 / sharpness[k];
  }
{% endmacro %}

{# Replaces the estimates in `own` by values: centred where data are rich, and not where poor. #}
{% macro levels() %}
      array[Q, Q] real inverse_root, prior_precision, lower_factor;
      for (m in 1:Q) {
        inverse_root[m, m] = 1 / root[t, m, m];
        log_volume -= J * log(root[t, m, m]);
        for (k in 1:(m - 1)) {
          real sum_so_far = 0;
          for (d in k:(m - 1)) sum_so_far -= root[t, m, d] * inverse_root[d, k];
          inverse_root[m, k] = sum_so_far * inverse_root[m, m];
        }
      }
      for (m in 1:Q) for (k in 1:m) {
        prior_precision[m, k] = 0;
        for (d in m:Q) prior_precision[m, k] += inverse_root[d, m] * inverse_root[d, k];
      }
      array[Q] real known, pull, width, whitened;
      vector[Q * J] standard;
      real log_widths = 0;
      for (j in 1:J) {
        // The Cholesky factor of this level's precision, whose diagonal is 1 / width.
        for (m in 1:Q) {
          int i = (m - 1) * J + j;
          known[m] = info[first + i] * sharpness[noise_kind[first + i]];
          pull[m] = known[m] * own[i];
          real score = pull[m];
          real pivot = prior_precision[m, m] + known[m];
          for (k in 1:(m - 1)) {
            real share = estimate_mixing[first + (k - 1) * J + j, m];
            real entry = prior_precision[m, k] + share * known[k];
            for (d in 1:(k - 1)) {
              int e = first + (d - 1) * J + j;
              entry += estimate_mixing[e, m] * estimate_mixing[e, k] * known[d] - lower_factor[m, d] * lower_factor[k, d];
            }
            lower_factor[m, k] = entry * width[k];
            pivot += square(share) * known[k] - square(lower_factor[m, k]);
            score += share * pull[k] - lower_factor[m, k] * whitened[k];
          }
          width[m] = inv_sqrt(pivot);
          whitened[m] = score * width[m];
          log_widths += log(width[m]);
        }
        for (back in 1:Q) {
          int m = Q + 1 - back;
          int i = (m - 1) * J + j;
          real value = whitened[m] + raw[estimate_raw[first + i]];
          for (k in (m + 1):Q) value -= lower_factor[k, m] * own[(k - 1) * J + j];
          own[i] = value * width[m];
        }
        for (m in 1:Q) {
          real value = inverse_root[m, 1] * own[j];
          for (k in 2:m) value += inverse_root[m, k] * own[(k - 1) * J + j];
          standard[(m - 1) * J + j] = value;
        }
      }
      log_volume += log_widths - 0.5 * dot_self(standard);
{% endmacro %}

{# From the stage's basis to its levels. One of low rank is the identity plus two thin halves. #}
{% macro rotate() %}
      int D = stage_rank[t];
      for (m in 1:(D ? Q : 0)) {
        vector[J] column = segment(own, (m - 1) * J + 1, J);
        vector[D] along;
        if (D == J) along = column;
        else along = to_matrix(segment(basis_entries, basis_done + J * D + 1, J * D), D, J) * column;
        vector[J] turned = to_matrix(segment(basis_entries, basis_done + 1, J * D), J, D) * along;
        for (j in 1:J) own[(m - 1) * J + j] = D == J ? turned[j] : column[j] + turned[j];
      }
      basis_done += (D == J ? 1 : 2) * J * D;
{% endmacro %}
