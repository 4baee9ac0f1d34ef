"""The kinds of Transformers' detectors that can be converted."""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    title: str
    network: str  # its class in Transformers
    processor: str  # the class of its image processor
    scores: Literal["softmax", "sigmoid", "text"]  # with "text", the classes are any names that the user gives
    conf: float


FAMILIES = {  # by the model_type in config.json
    "detr": Family("DETR", "DetrForObjectDetection", "DetrImageProcessor", "softmax", 0.9),
    "yolos": Family("YOLOS", "YolosForObjectDetection", "YolosImageProcessor", "softmax", 0.9),
    "rt_detr": Family("RT-DETR", "RTDetrForObjectDetection", "RTDetrImageProcessor", "sigmoid", 0.5),
    "rt_detr_v2": Family("RT-DETRv2", "RTDetrV2ForObjectDetection", "RTDetrImageProcessor", "sigmoid", 0.5),
    "d_fine": Family("D-FINE", "DFineForObjectDetection", "RTDetrImageProcessor", "sigmoid", 0.5),
    "owlvit": Family("OWL-ViT", "OwlViTForObjectDetection", "OwlViTImageProcessor", "text", 0.125),
    "owlv2": Family("OWLv2", "Owlv2ForObjectDetection", "Owlv2ImageProcessor", "text", 0.2),
}
