"""scikit-learn's china.jpg, by danielbuechele on Flickr (CC BY 2.0), cropped and made grey."""

from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_sample_image

from spectrisk import spectral, vamp
from spectrisk.arrays import Array
from spectrisk.ensembles import SubsampledDCT
from spectrisk.paper.studies.bayes_vamp import Photograph
from spectrisk.transforms import Convolution, cosine_basis

_TOP, _LEFT, _SIDE = 20, 30, 360
_BLOCK = 6  # which divides the side however it is pooled


class Restored(NamedTuple):
    images: dict[str, Array]  # the original first
    errors: dict[str, float]  # a pixel: those of the images, VAMP's estimate, and the best λ's


def restored(part: Photograph) -> Restored:
    side, rng = _SIDE // part.pooled, np.random.default_rng(part.seed)
    crop = load_sample_image("china.jpg")[_TOP : _TOP + _SIDE, _LEFT : _LEFT + _SIDE] / 255
    x0 = crop.reshape(side, part.pooled, side, part.pooled, 3).mean(axis=(1, 3, 4)).ravel()

    def error(x: Array) -> float:
        return float(np.mean((x - x0) ** 2))

    F, basis = SubsampledDCT(part.alpha).operator(len(x0), rng), cosine_basis((side, side), _BLOCK)
    y = rng.normal(F @ x0, part.noise_std)
    found = vamp.bayes(F.in_basis(basis), y, noise_variance=part.noise_std**2)

    reach = np.ceil(4 * part.blur)
    bell = np.exp(-((np.arange(-reach, reach + 1) / part.blur) ** 2) / 2)
    blur = Convolution(np.outer(bell, bell) / bell.sum() ** 2, (side, side))
    blurred = rng.normal(blur @ x0, part.noise_std)
    path = spectral.Path(spectral.decompose(blur, blurred))
    chosen = spectral.lepskii(path, spectral.residual_noise(path.projection))

    images = {"original": x0, "recovered": basis @ found.x, "blurred": blurred}
    images["deblurred"] = path.estimate(chosen)[0]
    errors = {name: error(image) for name, image in images.items()}
    errors["own estimate"] = found.mse
    errors["oracle"] = min(error(path.estimate(index)[0]) for index in range(len(path)))
    return Restored({name: image.reshape(side, side) for name, image in images.items()}, errors)
