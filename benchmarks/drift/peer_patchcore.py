"""A script for anomalib's environment: its PatchCore's scores, and the CPU seconds that they took."""

import json
import sys
import time

import numpy as np
import torch

_BATCH = 4


@torch.no_grad()
def _main(coreset, path):
    from anomalib.models import Patchcore

    torch.manual_seed(0)
    model, transform = Patchcore().model, Patchcore.configure_pre_processor().transform
    train, test = (torch.from_numpy(each).permute(0, 3, 1, 2).contiguous() for each in np.load(path).values())
    model.train()
    for batch in train.split(_BATCH):
        model(transform(batch / 255))
    model.subsample_embedding(float(coreset))
    model.eval()
    began = time.process_time()
    scores = torch.cat([model(transform(batch / 255)).pred_score for batch in test.split(_BATCH)])
    print(json.dumps([scores.tolist(), time.process_time() - began]))


if __name__ == "__main__":
    _main(*sys.argv[1:])
