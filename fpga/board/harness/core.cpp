// Compiled with each core's model.
#include "Vmodel.h"

#include "ports.h"

namespace
{
struct VerilatedCore : Core {
    Vmodel top{noisy_context()};

    void settle(const CoreInputs &in, CoreOutputs &out) override
    {
        top.clk = 0;
        top.rst = in.reset;
        top.now = in.now;
        drive(top.s_axis_tdata, in.beat.data);
        drive(top.s_axis_tkeep, in.beat.keep);
        drive(top.s_axis_tuser, in.beat.user);
        top.s_axis_tvalid = in.beat.valid;
        top.s_axis_tlast = in.beat.last;
        top.m_axis_tready = in.ready;
        top.reg_addr = in.address;
        top.reg_wdata = in.value;
        top.reg_write = in.write;
        top.reg_read = in.read;
        top.m_event_ready = in.event_ready;
        top.eval();
        sample(out.beat.data, top.m_axis_tdata);
        sample(out.beat.keep, top.m_axis_tkeep);
        sample(out.beat.user, top.m_axis_tuser);
        out.beat.valid = top.m_axis_tvalid;
        out.beat.last = top.m_axis_tlast;
        out.ready = top.s_axis_tready;
        out.value = top.reg_rdata;
        out.done = top.reg_done;
        sample(out.event, top.m_event_data);
        out.event_valid = top.m_event_valid;
    }

    void clock() override
    {
        top.clk = 1;
        top.eval();
    }
};
} // namespace

NF_EXPORT Core *nf_new_model()
{
    return new VerilatedCore;
}
