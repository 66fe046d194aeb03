"""Runs in si4onnx's own environment: reads a case, and prints what si4onnx made of it as JSON."""

import io
import json
import sys
import time
import warnings

import numpy as np
import onnx
import si4onnx
import torch
from si4onnx.operators import Abs, InputDiff

from benchmarks.skip_network import SkipNetwork


def loaded(case):
    network, exported = SkipNetwork(case["image"].shape).eval(), io.BytesIO()
    network.load_state_dict(case["weights"])
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network, (case["image"].float()[None, None],), exported, dynamo=False)
    hypothesis = si4onnx.BackMeanDiff(case["threshold"], post_process=[InputDiff(), Abs()])
    return si4onnx.load(onnx.load_from_string(exported.getvalue()), hypothesis)


def whole_test(model, image, covariance):
    started = time.process_time()
    result = model.inference(image, var=covariance, precision=1e-3)
    return {"seconds": time.process_time() - started, "pvalue": result.p_value, "pieces": result.search_count}


def timed_stretch(model, image, covariance, seconds):
    """Walk the pieces up from the observed point, with the step that its own search takes."""
    model.construct_hypothesis(image, covariance)
    line, started = model.si_calculator, time.process_time()
    position, pieces, end = line.stat, 0, None
    while time.process_time() - started < seconds:
        mask, (start, stop) = model.algorithm(line.a, line.b, position)
        if end is None and not model.model_selector(mask):
            end = float(start)
        position, pieces = float(stop) + 1e-6, pieces + 1
    return {"seconds": time.process_time() - started, "length": position - line.stat, "pieces": pieces, "end": end}


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    case = torch.load(sys.argv[1])
    inputs = loaded(case), case["image"][None, None], np.kron(*[case["correlation"].numpy()] * 2)
    print(json.dumps(timed_stretch(*inputs, case["seconds"]) if case["seconds"] else whole_test(*inputs)))
