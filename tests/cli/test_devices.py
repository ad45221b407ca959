"""Drives the built command on PoCL. QUERN and WRITE_TINY_MODEL name the programs."""

import json
import os
import unittest
from pathlib import Path

from test_commands import QUERN, CommandTest


class Devices(CommandTest):
    def setUp(self):
        super().setUp()
        # Only this plug-in and this driver, whatever else the machine has.
        plugins = self.folder / "plugins"
        plugins.mkdir()
        (plugins / "libquern-opencl.so").symlink_to(Path(QUERN).parent / "plugins/libquern-opencl.so")
        self.environment = os.environ | {
            "QUERN_PLUGINS": str(plugins),
            "OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd",
        }

    def call(self, *arguments, variables=None, **options):
        return super().call(*arguments, env=self.environment | (variables or {}), **options)

    def bench(self, *flags):
        return json.loads(self.output("bench", "-p", "0", "-n", "1", "-r", "1", "-o", "json", *flags))

    def test_lists_devices_and_why_the_rest_are_unusable(self):
        cpu, cuda, sycl, opencl = self.output("devices", names_model=False).splitlines()
        self.assertRegex(cpu, r"^cpu .*\(default\)$")
        self.assertRegex(cuda, r"^cuda +unusable: .*`make gpu`")
        self.assertRegex(sycl, r"^sycl +unusable: ")
        self.assertRegex(opencl, r"^opencl:0 .*, CPU, .*Portable Computing Language")

    def test_takes_no_cpu_for_a_gpu(self):
        self.assertRegex(self.bench("-ngl", "99")[0]["backends"], "^CPU ")

    def test_answers_on_a_device_and_on_part_of_one(self):
        whole = self.call("run", "--raw", "-p", r"\n", "--device", "opencl")
        self.assertEqual((whole.stdout, whole.stderr), ("abc\n", ""))
        split = self.call("run", "--raw", "-p", r"\n", "--device", "opencl:0", "-ngl", "2")
        self.assertEqual(split.stdout, "abc\n")
        self.assertIn("holds 2 of 3 layers", split.stderr)

    def test_times_each_placement(self):
        results = self.bench("--device", "opencl", "-ngl", "0,1,all")
        self.assertEqual([result["n_gpu_layers"] for result in results], [0, 1, 3])
        self.assertEqual([result["backends"] == "opencl:0" for result in results], [False, True, True])

    def test_leaves_on_the_cpu_what_does_not_fit(self):
        flags = ["--raw", "-p", r"\n", "--device", "opencl", "-ub", "1", "--device-ram", "1", "-c"]
        done = self.call("run", *flags, "4096")
        self.assertEqual(done.stdout, "abc\n")
        self.assertIn("holds 1 of 3 layers", done.stderr)
        self.assert_fails(
            "has too little memory: it would take 3 MiB, and has room for 1", "run", *flags, "4096", "-ngl", "all"
        )

    def test_names_the_cause_and_never_falls_back(self):
        run = ["run", "-p", "Hi", "--device"]
        self.assert_fails("cannot use cuda: there is no ", *run, "cuda")
        self.assert_fails("cannot use opencl:1: the last is opencl:0", *run, "opencl:1")
        self.assert_fails("there is no device metal", *run, "metal")
        self.assert_fails("-ngl takes a number", *run, "opencl", "-ngl", "many")
        self.assert_fails("no driver with a device", *run, "opencl", variables={"OCL_ICD_VENDORS": str(self.folder)})

    def test_names_a_kernel_that_does_not_build(self):
        broken = {"POCL_EXTRA_BUILD_FLAGS": "-Dgroup_x=0", "XDG_CACHE_HOME": str(self.folder)}
        done = self.call("run", "-p", "Hi", "--device", "opencl", variables=broken)
        self.assertEqual((done.returncode, done.stdout), (1, ""))
        self.assertRegex(
            done.stderr, r"quern: opencl:0 \(.*\) cannot build the kernel embed: .*error:.*--device cpu\n\Z"
        )


if __name__ == "__main__":
    unittest.main(defaultTest="Devices")
