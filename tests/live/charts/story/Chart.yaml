apiVersion: v2
name: story
description: A Job that writes down which code and configuration it ran with, and that a test can hold or fail.
version: 1.0.0
