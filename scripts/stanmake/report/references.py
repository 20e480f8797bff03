"""The works that the methods paragraph may cite, by the words with which it cites them."""

REFERENCES = {
    "Bürkner and Charpentier 2020": (
        "Bürkner P-C, Charpentier E (2020). Modelling monotonic effects of ordinal predictors in"
        " Bayesian regression models. British Journal of Mathematical and Statistical Psychology"
        " 73(3):420–451. doi:10.1111/bmsp.12195"
    ),
    "Carpenter et al. 2017": (
        "Carpenter B, Gelman A, Hoffman MD, et al. (2017). Stan: a probabilistic programming"
        " language. Journal of Statistical Software 76(1). doi:10.18637/jss.v076.i01"
    ),
    "Dunn and Smyth 1996": (
        "Dunn PK, Smyth GK (1996). Randomized quantile residuals. Journal of Computational and"
        " Graphical Statistics 5(3):236–244."
    ),
    "Freni-Sterrantino et al. 2018": (
        "Freni-Sterrantino A, Ventrucci M, Rue H (2018). A note on intrinsic conditional"
        " autoregressive models for disconnected graphs. Spatial and Spatio-temporal Epidemiology"
        " 26:25–34. doi:10.1016/j.sste.2018.04.002"
    ),
    "Gelman et al. 2019": (
        "Gelman A, Goodrich B, Gabry J, Vehtari A (2019). R-squared for Bayesian regression models."
        " The American Statistician 73(3). doi:10.1080/00031305.2018.1549100"
    ),
    "Kallioinen et al. 2024": (
        "Kallioinen N, Paananen T, Bürkner P-C, Vehtari A (2024). Detecting and diagnosing prior"
        " and likelihood sensitivity with power-scaling. Statistics and Computing 34:57."
        " doi:10.1007/s11222-023-10366-5"
    ),
    "Kumar et al. 2019": (
        "Kumar R, Carroll C, Hartikainen A, Martin O (2019). ArviZ, a unified library for"
        " exploratory analysis of Bayesian models in Python. Journal of Open Source Software"
        " 4(33):1143. doi:10.21105/joss.01143"
    ),
    "Meng and Wong 1996": (
        "Meng X-L, Wong WH (1996). Simulating ratios of normalizing constants via a simple"
        " identity: a theoretical exploration. Statistica Sinica 6:831–860."
    ),
    "Mölder et al. 2021": (
        "Mölder F, Jablonski KP, Letcher B, et al. (2021). Sustainable data analysis with"
        " Snakemake. F1000Research 10:33. doi:10.12688/f1000research.29032.1"
    ),
    "Nakagawa et al. 2017": (
        "Nakagawa S, Johnson PCD, Schielzeth H (2017). The coefficient of determination R² and"
        " intra-class correlation coefficient from generalized linear mixed-effects models"
        " revisited and expanded. Journal of the Royal Society Interface 14(134):20170213."
        " doi:10.1098/rsif.2017.0213"
    ),
    "Pearl 2001": (
        "Pearl J (2001). Direct and indirect effects. Proceedings of the Seventeenth Conference on"
        " Uncertainty in Artificial Intelligence, 411–420."
    ),
    "Riebler et al. 2016": (
        "Riebler A, Sørbye SH, Simpson D, Rue H (2016). An intuitive Bayesian spatial model for"
        " disease mapping that accounts for scaling. Statistical Methods in Medical Research"
        " 25(4):1145–1165. doi:10.1177/0962280216660421"
    ),
    "Riutort-Mayol et al. 2023": (
        "Riutort-Mayol G, Bürkner P-C, Andersen MR, Solin A, Vehtari A (2023). Practical Hilbert"
        " space approximate Bayesian Gaussian processes for probabilistic programming. Statistics"
        " and Computing 33:17. doi:10.1007/s11222-022-10167-2"
    ),
    "Piironen and Vehtari 2017": (
        "Piironen J, Vehtari A (2017). Sparsity information and regularization in the horseshoe"
        " and other shrinkage priors. Electronic Journal of Statistics 11(2):5018–5051."
        " doi:10.1214/17-EJS1337SI"
    ),
    "Seyboldt et al. 2026": (
        "Seyboldt A, Carlson EL, Carpenter B (2026). Preconditioning Hamiltonian Monte Carlo by"
        " minimizing Fisher divergence. arXiv:2603.18845"
    ),
    "Talts et al. 2018": (
        "Talts S, Betancourt M, Simpson D, Vehtari A, Gelman A (2018). Validating Bayesian"
        " inference algorithms with simulation-based calibration. arXiv:1804.06788"
    ),
    "Vehtari et al. 2017": (
        "Vehtari A, Gelman A, Gabry J (2017). Practical Bayesian model evaluation using"
        " leave-one-out cross-validation and WAIC. Statistics and Computing 27(5)."
        " doi:10.1007/s11222-016-9696-4"
    ),
    "Vehtari et al. 2021": (
        "Vehtari A, Gelman A, Simpson D, Carpenter B, Bürkner P-C (2021). Rank-normalization,"
        " folding, and localization: an improved R-hat for assessing convergence of MCMC. Bayesian"
        " Analysis 16(2). doi:10.1214/20-BA1221"
    ),
    "Wood 2017": (
        "Wood SN (2017). Generalized Additive Models: An Introduction with R, 2nd edition. Chapman"
        " and Hall/CRC. doi:10.1201/9781315370279"
    ),
    "Yao et al. 2018": (
        "Yao Y, Vehtari A, Simpson D, Gelman A (2018). Using stacking to average Bayesian"
        " predictive distributions. Bayesian Analysis 13(3). doi:10.1214/17-BA1091"
    ),
    "Zhang et al. 2022": (
        "Zhang YD, Naughton BP, Bondell HD, Reich BJ (2022). Bayesian regression using a prior on"
        " the model fit: the R2-D2 shrinkage prior. Journal of the American Statistical"
        " Association 117(538):862–874. doi:10.1080/01621459.2020.1825449"
    ),
}
