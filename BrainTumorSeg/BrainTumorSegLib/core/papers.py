"""The papers' methods have two forms. Every result names its own, so that our work is not taken for the authors'."""

PAPERS = {
    "wavelet-forest": "Usman and Rajpoot (2017)",
    "voxel-forest": "Zhao et al. (2019)",
    "superpixel-svm": "Wu et al. (2019)",
}


def form_of(method: str, as_published: bool) -> str:
    """Empty for a method that is not from a paper."""
    return ("as published" if as_published else "hybrid") if method in PAPERS else ""


def title_of(method: str, as_published: bool) -> str:
    """The name that users are shown, as in "voxel-forest hybrid"."""
    return f"{method} {form_of(method, as_published)}".rstrip()


def credit_of(method: str, as_published: bool) -> str:
    """Whose work the form is, in full sentences. Empty for a method that is not from a paper."""
    if method not in PAPERS:
        return ""
    if as_published:
        return (
            f"The features and classifier of {PAPERS[method]}, as published, make every decision. BrainTumorSeg adds "
            "only the preparation of the scans, the region to look in and the postprocessing."
        )
    return (
        f"A hybrid: the classifier of {PAPERS[method]}, helped by BrainTumorSeg's locator. Its results are not those "
        "of the published method."
    )
