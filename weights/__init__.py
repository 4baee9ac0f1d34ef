"""The bundled models. This folder is installed as `yolocli.weights`."""
