"""Folders and parameters for the plugin."""

import json
from pathlib import PurePath

SHOWN = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
data:
  values: {{ toJson .Values | quote }}
  cluster: {{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has "example.com/v1/Widget" }}
"""


def chart(name="app", **fields):
    return json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0", **fields})


CHART = {"Chart.yaml": chart(), "templates/shown.yaml": SHOWN}


def write(folder, files):
    """Each is text, bytes, or the path that a link leads to."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, PurePath):
            (folder / name).symlink_to(content)
        else:
            (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def entries(parameters):
    """As an Application lists them."""
    shapes = {str: "string", list: "array", dict: "map"}
    return [{"name": name.replace("_", "-"), shapes[type(value)]: value} for name, value in parameters.items()]
