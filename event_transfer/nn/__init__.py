"""Spiking layers. Each takes a whole sequence, `[T, B, ...]`, and keeps no state between calls."""

from event_transfer.nn.compiler import compiler_problem, dtype_problem, has_native_bf16
from event_transfer.nn.depthwise import DepthwiseConv
from event_transfer.nn.hooks import hooked
from event_transfer.nn.int8 import has_int8
from event_transfer.nn.integer import IntegerConv, NormedConv, PadNorm
from event_transfer.nn.layers import Chain, Conv, SpikeConv, Spiking
from event_transfer.nn.neuron import LIF, IntegerLIF, Neuron, rectify, silu
from event_transfer.nn.norm import Norm, Statistics, statistics_kept
from event_transfer.nn.recompute import recomputed
from event_transfer.nn.surrogates import SURROGATES, atan, rectangle, sigmoid, triangle

__all__ = [
    "LIF",
    "SURROGATES",
    "Chain",
    "Conv",
    "DepthwiseConv",
    "IntegerConv",
    "IntegerLIF",
    "Neuron",
    "Norm",
    "NormedConv",
    "PadNorm",
    "SpikeConv",
    "Spiking",
    "Statistics",
    "atan",
    "compiler_problem",
    "dtype_problem",
    "has_int8",
    "has_native_bf16",
    "hooked",
    "recomputed",
    "rectangle",
    "rectify",
    "sigmoid",
    "silu",
    "statistics_kept",
    "triangle",
]
