"""The report's sentences. They state sizes, and never a response category."""

from ..core.labels import Region
from ..measure.change import Course, LesionChange, Trend

RESEARCH_USE = "BrainTumorSeg is for research, and is not a medical device: check every result against the scans."
NOT_RECORDED = "not recorded"
LESIONS = (
    "A lesion is a connected part of the enhancing tumour, without its necrosis, or of the whole tumour, with its "
    "edema. Specks under 10 mm³ count only in the regions' volumes. The targets are the measurable lesions with the "
    "largest products, three at most. The side is the patient's, from the brain's own plane of symmetry; it is "
    '"both" unless nine tenths lie on one side.'
)
NOT_ALIGNED = (
    "The visits were not aligned, as that takes the scans of both: the labels are taken to lie in one space. "
    "If they do not, the sizes hold, but the matching of lesions and the map do not."
)
POOR_AGREEMENT = (
    "The two visits' scans agree poorly after alignment. Check that they are of one person, and check the matching "
    "of lesions in the pictures."
)
NO_VERDICT = (
    "These are changes in size, not a response category. RANO compares growth with the smallest earlier size and "
    "shrinkage with the baseline, and also needs the steroid dose, the clinical status and a confirming scan."
)


def in_per_cent(trend: Trend) -> str:
    return "" if trend.percent is None else f"{trend.percent:+z.1f}%"


def findings(change: LesionChange) -> list[str]:
    """Which of RANO's size thresholds are crossed, and which lesions are new."""
    targets = change.targets
    if not targets.before:
        sentences = ["No lesion was measurable before, so no size threshold applies."]
    else:
        sentences = [
            _against_threshold("sum of products", targets.product_mm2, change.product_threshold),
            _against_threshold("volume", targets.volume_ml, change.volume_threshold),
        ]
        if change.region is Region.WHOLE and (change.product_threshold or change.volume_threshold):
            sentences.append("For the whole tumour, these thresholds are meant for non-enhancing disease only.")
    new = [match for match in change.matches if match.course is Course.NEW]
    if new:
        sentences.append(f"New lesions: {len(new)}, of which measurable: {sum(each.newly_measurable for each in new)}.")
    if grown := sum(match.newly_measurable for match in change.matches if match.before):
        sentences.append(f"Lesions that have become measurable: {grown}.")
    if change.matches and not any(match.now for match in change.matches):
        sentences.append("None of the earlier lesions is left.")
    return sentences


def _against_threshold(size: str, trend: Trend, threshold: int | None) -> str:
    crossed = f"RANO's threshold of {threshold:+d}%" if threshold else "none of RANO's thresholds"
    return f"The targets' {size} changed by {in_per_cent(trend)}, which crosses {crossed}."
