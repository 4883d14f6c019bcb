"""ExecuTorch's Qualcomm pipeline, without the QNN SDK or a device.

Parts of that pipeline download the SDK unless told not to, which importing this package does.
"""

import os

os.environ["EXECUTORCH_BUILDING_WHEEL"] = "1"
