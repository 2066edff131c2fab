"""The report's sentences about one visit."""

from ..measure.change import Trend
from ..measure.diameters import Diameters
from ..measure.location import Location
from ..measure.measurements import Lesion, Measurements

RESEARCH_USE = "BrainTumorSeg is for research, and is not a medical device: check every result against the scans."
NOT_RECORDED = "not recorded"
ATLAS_ESTIMATE = "Locations are an atlas's estimate: they do not allow for mass effect, and are no functional mapping."
TISSUES = (
    "The core is the enhancing tumour with the necrotic or non-enhancing part; the whole tumour adds the edema, which "
    "includes infiltrated tissue. Segments that the user added count in no other volume."
)
LESIONS = (
    "A lesion is a connected part of the enhancing tumour, without its necrosis, or of the whole tumour, with its "
    "edema. Specks under 10 mm³ count only in the volumes. The foci are the separate parts of 0.1 mL, or of 0.5 mL "
    "if they are edema alone. Unless the user chose them, the targets are the measurable lesions with the largest "
    "products, three at most."
)
LOCATION = (
    "Locations come from the Desikan-Killiany atlas (Desikan et al., NeuroImage 2006), modified from FreeSurfer under "
    "its licence and fitted to the head by an affine transform. White matter counts with the nearest lobe. A side "
    "holds nine tenths of the volume. A deep structure is involved if a tenth of one side's is covered, or if it holds "
    "a quarter of the lesion. A lesion crosses the midline if 0.5 mL, or a tenth of it, lies over 4 mm to each side of "
    "the head's middle plane, so a displaced midline can count too."
)
PICTURES = (
    "The patient's right is on the left. Slices are those of the labels, numbered from the bottom of the head, from "
    "its front or from its left."
)

_TISSUE_NAMES = {
    "necrosis": "necrotic or non-enhancing core",
    "non_enhancing": "non-enhancing core",
    "edema": "edema with infiltration",
}


def summary(found: Measurements) -> str:
    """Where the tumour is, in a few sentences."""
    if not any(found.volumes_ml.values()):
        return "No tumour is outlined."
    foci = "One focus" if found.foci <= 1 else f"{found.foci} foci"
    core = ""
    if found.core_diameters:
        size = "{:.0f} \N{MULTIPLICATION SIGN} {:.0f} mm".format(*found.core_diameters.lengths_mm)
        core = f" The {'largest ' * (found.foci > 1)}core measures {size}."
    if not (location := found.location):
        return f"{foci}.{core}"
    midline = "Crosses the midline" if location.crosses_midline else "Does not cross the midline"
    involved = f" Involves the {' and '.join(', '.join(location.structures).rsplit(', ', 1))}." * bool(
        location.structures
    )
    near = f"{location.precentral_mm} mm from" if location.precentral_mm else "Reaches"
    edema = ", with edema" if found.tissues_ml.get("edema") else ""
    return f"{foci}{edema}: {location.description}.{involved} {midline}. {near} the precentral gyrus.{core}"


def named_volumes(found: Measurements) -> list[tuple[str, float]]:
    """In mL: the regions, the tissues that are no region, and the user's segments."""
    names = _TISSUE_NAMES | ({"necrosis": "necrosis"} if "non_enhancing" in found.tissues_ml else {})
    return [
        *((region.display_name, volume) for region, volume in found.volumes_ml.items()),
        *((names[tissue], volume) for tissue, volume in found.tissues_ml.items() if tissue in names),
        *(
            (name + (" (proposed)" if name in found.proposed_segments else " (user's)"), volume)
            for name, volume in found.user_segments_ml
        ),
    ]


def lesion_name(lesion: Lesion, *, short: bool = False) -> str:
    region = lesion.region.capitalize()
    return (
        f"{region}\N{NO-BREAK SPACE}{lesion.number}"
        if short
        else f"{lesion.region.display_name.capitalize()}, lesion {lesion.number}"
    )


def diameters_in_words(diameters: Diameters) -> str:
    remarks = [", drawn by the user"] * diameters.by_user + [f", not measurable ({diameters.why_not_measurable})"] * (
        not diameters.measurable
    )
    return "{:.1f} \N{MULTIPLICATION SIGN} {:.1f} mm".format(*diameters.lengths_mm) + "".join(remarks)


def precentral_distance(location: Location) -> str:
    return f"{location.precentral_mm} mm" if location.precentral_mm else "reaches it"


def in_millilitres(volume: float) -> str:
    return f"{volume:.2f}" if 0.005 <= volume < 1 else f"{volume:.1f}"


def in_per_cent(trend: Trend) -> str:
    return "" if trend.percent is None else f"{trend.percent:+z.1f}%"


def in_ascii(sentence: str) -> str:
    """Give a sentence's own signs as a terminal of any code page can show them."""
    return sentence.replace("²", "2").replace("\N{MULTIPLICATION SIGN}", "x")
