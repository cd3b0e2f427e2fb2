"""Asks a real repo-server for an Application's manifests, as Argo CD's controller does.

Fields go by their numbers in its `repository.proto` and `generated.proto`.
"""

import asyncio
import io
import json

from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.encoding.base import CodecBase
from grpclib.exceptions import GRPCError

from tests.live.argocd import PORT

NUMBER, SIZED = 0, 2


def generate_manifests(address, application, repository, path, revision):
    """The objects, or the text of a refusal."""
    request = {
        1: {1: repository},  # repo
        2: revision,
        3: True,  # noCache
        5: application,
        8: "production",  # namespace
        10: {1: repository, 2: path, 4: revision},  # applicationSource
        14: "v1.33.1-eks-1",  # kubeVersion
        15: "example.com/v1/Widget",  # apiVersions
        24: "*",  # projectSourceRepos
        25: "retail",  # projectName
    }

    async def call():
        async with Channel(address, PORT, codec=Codec()) as channel:
            return await UnaryUnaryMethod(channel, "/repository.RepoServerService/GenerateManifest", dict, list)(
                request
            )

    try:
        return [json.loads(value) for number, value in asyncio.run(call()) if number == 1]
    except GRPCError as error:
        return error.message


class Codec(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message, message_type):
        return b"".join(self._field(number, value) for number, value in message.items())

    def decode(self, data, message_type):
        """Each field's number and value."""
        source, fields = io.BytesIO(data), []
        while source.tell() < len(data):
            tag, value = read_varint(source), read_varint(source)
            fields.append((tag >> 3, source.read(value) if tag & 7 == SIZED else value))
        return fields

    def _field(self, number, value):
        if isinstance(value, bool):
            return varint(number << 3 | NUMBER) + varint(value)
        content = value.encode() if isinstance(value, str) else self.encode(value, dict)
        return varint(number << 3 | SIZED) + varint(len(content)) + content


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def read_varint(source):
    (byte,) = source.read(1)
    return byte if byte < 0x80 else read_varint(source) << 7 | byte & 0x7F
