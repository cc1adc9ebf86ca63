"""The foot scoring model: heavy-tailed PLDA, calibrated by sample quality and normalised to the site.

docs/recognition.md states its equations. The modules follow them in order:

    foot_reference, reference_matrix, probes    what is compared
    plda          the likelihood of a probe under one person and under the population
    evidence      the inputs of the image term, the dynamics term and their fusion
    calibration   the logistic weights, which make the result a log-likelihood ratio
    scorer        one-to-one comparison
    tail          the distribution of non-mated scores, which converts a ratio to an FPIR
    matcher       one-to-many search, and the site's tail
"""
