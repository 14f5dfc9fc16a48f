"""Grad-CAM (Selvaraju et al. 2017)."""

from captum.attr import LayerGradCam
from torch import Tensor

from hierviz.saliency.question import Question


def grad_cam(question: Question) -> Tensor:
    """One channel at the layer's size, with the paper's final ReLU, which Captum leaves off."""
    attributions: Tensor = LayerGradCam(question.score, question.layer).attribute(
        question.inputs, additional_forward_args=(question.members,), relu_attributions=True
    )
    return attributions
